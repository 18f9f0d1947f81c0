"""The pages and charts that people read."""
