"""A local web page of what the agents have learned and remember."""
