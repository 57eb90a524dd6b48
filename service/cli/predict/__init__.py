"""`modelpick predict`."""
