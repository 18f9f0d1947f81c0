"""What the engine keeps: the study's database, and the files that it writes."""
