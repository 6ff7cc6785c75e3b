"""Labels made by networks, for images that have no landmarks."""
