"""Starting, limiting and ending every child process."""
