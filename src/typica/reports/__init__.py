"""Plain results as tables, charts and pages. Users' text stays text in each."""
