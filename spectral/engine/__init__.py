"""How modes are advanced through a run. It knows nothing of spectra or of sums over them."""
