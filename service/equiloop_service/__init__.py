"""The REST API, its store and scheduler, the dashboard, the client and the command line."""
