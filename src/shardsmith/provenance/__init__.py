"""Read where an output folder's rows came from, and compare two folders."""
