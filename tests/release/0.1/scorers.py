def length(row, reply):
    return min(len(reply) / 4, 1)
