"""Model providers behind one protocol, their prices, and the spending meter."""
