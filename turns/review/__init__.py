"""What people decide about turns."""
