# The data's own: pixels for pictures, and standardised values for the rest.
{}
