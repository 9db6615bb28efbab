"""What a daemon's fronts may ask for, and the work that goes on behind them."""
