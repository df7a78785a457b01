def even(row, reply):
    return int(reply) % 2 == 0
