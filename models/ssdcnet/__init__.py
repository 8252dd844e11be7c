"""SS-DCNet: counts the objects in a picture."""
