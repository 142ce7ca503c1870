c two bags
s td 2 2 3
b 1 1 3
b 2 2 3
1 2
