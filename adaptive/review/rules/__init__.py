"""The rules of fieldwork. `adaptive.review.limits` gathers them, and no policy can skip them."""
