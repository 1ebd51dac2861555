"""Test generation: one search over language-neutral cases, and a small part for each language."""
