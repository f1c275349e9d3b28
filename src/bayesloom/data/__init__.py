"""Variables, and the one boundary to dataframes and table files."""
