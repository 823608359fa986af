"""From a call's arguments to a backend: checks, dtypes, and the routes to higher layers."""
