"""What operators did, the seals over that and over finished runs, and retention."""
