"""Each front turns one protocol into calls on the filter."""
