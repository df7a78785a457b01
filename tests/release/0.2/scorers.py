def shape(row, reply):
    return {"short": len(reply) < 4, "lower": reply.islower()}
