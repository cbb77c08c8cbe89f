"""The search page and the JSON API: a thin front on the library."""
