"""The text and links of an HTML part, and which of the text its reader can see."""
