"""The span conventions, one module for each producer."""
