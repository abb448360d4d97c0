"""Finding where the surface's text is written, and the patch that changes it there."""
