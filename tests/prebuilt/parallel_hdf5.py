"""Each rank writes its own row of one dataset. Debian's h5py is serial unless it detects a launcher."""

import h5py
from mpi4py import MPI

world = MPI.COMM_WORLD
with h5py.File("rows.h5", "w", driver="mpio", comm=world) as file:
    rows = file.create_dataset("rows", (world.size, 3), dtype="i")
    with rows.collective:
        rows[world.rank] = [world.rank, world.rank**2, world.size]
if world.rank == 0:
    with h5py.File("rows.h5") as file:
        print(file["rows"][:].tolist())
