"""What the studio takes for true of other projects' protocols and libraries."""
