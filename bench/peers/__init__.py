"""The programs that Ferrule is compared with."""
