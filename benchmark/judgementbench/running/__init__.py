"""Making the calls that cells still lack, and sealing each reply as it arrives."""
