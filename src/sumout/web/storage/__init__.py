"""Models on the server's disk: their files, and the journals of unsaved changes."""
