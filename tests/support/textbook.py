"""Two classic teaching tables."""

TENNIS = """\
Outlook,Temperature,Humidity,Wind,Play
Sunny,Hot,High,Light,No
Sunny,Hot,High,Strong,No
Overcast,Hot,High,Light,Yes
Rain,Mild,High,Light,Yes
Rain,Cool,Normal,Light,Yes
Rain,Cool,Normal,Strong,No
Overcast,Cool,Normal,Strong,Yes
Sunny,Mild,High,Light,No
Sunny,Cool,Normal,Light,Yes
Rain,Mild,Normal,Light,Yes
Sunny,Mild,Normal,Strong,Yes
Overcast,Mild,High,Strong,Yes
Overcast,Hot,Normal,Light,Yes
Rain,Mild,High,Strong,No
"""

PEOPLE = """\
height,weight,foot,sex
6,180,12,male
5.92,190,11,male
5.58,170,12,male
5.92,165,10,male
5,100,6,female
5.5,150,8,female
5.42,130,7,female
5.75,150,9,female
"""


def split(table, convert=str):
    """X and y."""
    rows = [line.split(",") for line in table.splitlines()[1:]]
    return [[convert(cell) for cell in row[:-1]] for row in rows], [row[-1] for row in rows]
