"""Label permutation tests of cross-validated scores."""
