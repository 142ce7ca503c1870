"""The model language: from the tables of a file to a network of conditionals."""
