"""The local web studio: routes, storage and pages."""
