"""Which way is up: from cameras where they are known, and otherwise from geometry, pictures and the file's axes."""
