"""`report.html`: a replay as one page that needs no network."""
