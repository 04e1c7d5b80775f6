"""Makes the calls that cells still lack, seals each reply as it arrives, and works out cells from those replies."""
