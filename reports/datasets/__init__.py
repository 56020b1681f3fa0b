"""Tables, charts and pages that describe datasets."""
