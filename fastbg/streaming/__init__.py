"""Long video in bounded memory: chunks, the plan that separates one, and the loop over them."""
