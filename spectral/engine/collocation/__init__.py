"""The linear algebra of one block: polynomials in t that obey the step at a few points."""
