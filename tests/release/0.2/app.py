def answer(question, messages):
    return {"text": question.split()[-1], "sources": ["a word list"]}
