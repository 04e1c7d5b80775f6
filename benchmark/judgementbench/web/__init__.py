"""The workbench in a browser: it reads a request, calls the API, and renders a page that has no script."""
