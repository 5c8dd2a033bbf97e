"""Seeing a pull request through, the same for every forge. A forge adds only a `ReviewReader`."""
