"""The Ascend C Matmul API: a TCubeTiling for a kernel of the user's own."""
