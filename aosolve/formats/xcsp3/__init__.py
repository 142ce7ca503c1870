"""XCSP3, the format of the constraint competitions: satisfaction problems on integer and symbolic variables."""
