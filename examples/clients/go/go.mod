module example.org/likeness

go 1.19
