"""A mirror: an estate that borrows another's tables through views, until a Build changes them."""
