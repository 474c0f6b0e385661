"""The operator's web page, and the server that joins it to the robots."""
