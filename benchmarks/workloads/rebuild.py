"""Builds a big heap and drops it, again and again."""

total = 0
for cycle in range(12):
    table = {f"key{i}": [i + cycle, str(i) * (i % 9), (i, cycle)] for i in range(80000)}
    total += sum(len(row[1]) for row in table.values())
    del table
print(total)
