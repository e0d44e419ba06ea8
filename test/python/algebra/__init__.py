"""Random programs of tensor algebra, and what NumPy says that they give."""
