"""How often people are asked, how they bear it, and what Sayso does when it is too much."""
