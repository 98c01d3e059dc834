"""Reports and their records: what is submitted, and storing, finding and showing it."""
