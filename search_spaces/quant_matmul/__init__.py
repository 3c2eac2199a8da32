"""The built-in QuantBatchMatmulV3 operator of the 910B and 910_93."""
