/*
 * One exclusive key with its queue. docs/model.md says what is checked and what is left out.
 * Each WITHOUT_ macro removes one rule of the protocol.
 */

#define CLIENTS 3
#ifndef FAULTS
#define FAULTS 1 /* Timeouts, late grants, deaths and missed check-ins, in all. */
#endif

/* A client has two tokens, so that it can try again once. 0 is no token. */
#define OWNER(token) ((token - 1) / 2)
#define TOKENS (2 * CLIENTS + 1)

/* The server. Each script is atomic. */
byte key;
bool reserved;
chan queue = [TOKENS] of { byte };

/* The network: what is still on a connection that its client has abandoned, and wake-ups. */
mtype = { CHECK_IN, RELEASE };
chan abandoned[CLIENTS] = [2] of { mtype, byte };
bool rung[CLIENTS];

/* The clients. */
bool trusted[TOKENS]; /* The ttl has not run out since this token's last request was sent. */
bool valid[CLIENTS];
bool dead[CLIENTS];
byte finished;
byte faults;

#define EXCLUSION (valid[0] + valid[1] + valid[2] <= 1)

/* Reserves a free key for the first waiter, unless that is `caller`. */
inline serve(caller) {
    do
    :: key == 0 && len(queue) > 0 && !queue?[eval(caller)] ->
        queue?key;
        reserved = true;
        if
        :: dead[OWNER(key)] -> key = 0; reserved = false /* The publish reached nobody. */
        :: !dead[OWNER(key)] -> rung[OWNER(key)] = true  /* It may be read at any later time. */
        :: true                                          /* It is lost, or proves nothing. */
        fi
    :: else -> break
    od
}

inline dequeue(token) {
    if
    :: queue??[eval(token)] -> queue??eval(token)
    :: else
    fi
}

inline check_in(token) {
    serve(token);
    if
    :: key == token || key == 0 -> key = token; reserved = false; dequeue(token)
    :: key != token && key != 0 && !queue??[eval(token)] -> queue!token
    :: else
    fi
}

/* Ends a hold, a reservation and a place in the queue. */
inline release(token) {
#ifndef WITHOUT_LEAVING
    dequeue(token);
#endif
    if
#ifdef WITHOUT_COMPARE
    :: true -> key = 0; reserved = false
#else
    :: key == token -> key = 0; reserved = false
    :: else
#endif
    fi;
    serve(0)
}

inline die() {
    faults++;
    dead[me] = true;
    goto done
}

active [CLIENTS] proctype client() {
    byte me = _pid;
    byte token = 2 * me + 1;
    bool granted;

    atomic { /* SET NX, which takes a free key whoever waits. */
        trusted[token] = true;
        if
        :: key == 0 -> key = token; granted = true
        :: else -> goto ask
        fi
    }

reply:
    atomic {
        if
#ifdef WITHOUT_COUNTING_FROM_THE_REQUEST
        :: granted -> goto hold
#else
        :: granted && trusted[token] -> goto hold
        :: granted && !trusted[token] -> goto burn
#endif
        :: else
        fi
    }

    atomic { /* Waiting. */
        if
#ifdef WITHOUT_CHECKING_IN_WHEN_RUNG
        :: rung[me] -> goto hold
#else
        :: rung[me] -> rung[me] = false
#endif
#ifndef WITHOUT_REGULAR_CHECK_INS
        :: true
#endif
        fi
    }

ask:
    atomic {
        trusted[token] = true;
        if
        :: check_in(token); granted = (key == token); goto reply
        :: goto leave
        :: faults < FAULTS -> die()
        :: faults < FAULTS && token % 2 == 1 && empty(abandoned[me]) -> /* No answer in time. */
            faults++;
            if
            :: check_in(token)
            :: abandoned[me]!CHECK_IN, token
            fi;
#ifndef WITHOUT_UNDO_ON_THE_SAME_CONNECTION
            abandoned[me]!RELEASE, token
#endif
        fi
    }

burn:
    atomic {
        if
        :: token % 2 == 1 ->
            release(token);
#ifndef WITHOUT_A_NEW_TOKEN
            token++;
#endif
            goto ask
        :: else -> goto leave
        fi
    }

hold:
    atomic {
#if defined(WITHOUT_COUNTING_FROM_THE_REQUEST) || defined(WITHOUT_CHECKING_IN_WHEN_RUNG)
        valid[me] = true;
#else
        valid[me] = trusted[token];
#endif
        assert(EXCLUSION)
    }
    atomic {
        if
        :: valid[me] = false
        :: faults < FAULTS -> die() /* Its guard counts as valid until the ttl runs out. */
        fi
    }

leave:
    atomic { release(token) }

done:
    finished++
}

/* A server runs what it finds on an abandoned connection, in order, at any time. */
active proctype network() {
    byte from, token;
    mtype request;
end:
    do
    :: atomic {
        if
        :: nempty(abandoned[0]) -> from = 0
        :: nempty(abandoned[1]) -> from = 1
        :: nempty(abandoned[2]) -> from = 2
        fi;
        abandoned[from]?request, token;
        if
        :: request == CHECK_IN -> check_in(token)
        :: else -> release(token)
        fi;
        from = 0; token = 0; request = 0
    }
    od
}

/* Time. A client's lease ends no later than its key does. To outrun a living client is a fault. */
active proctype clock() {
    byte token;
end:
    do
#ifndef WITHOUT_EXPIRY_OF_HOLDS
    :: atomic { key != 0 && !reserved && (dead[OWNER(key)] || faults < FAULTS) ->
        faults = faults + !dead[OWNER(key)];
        trusted[key] = false;
        valid[OWNER(key)] = false;
        key = 0
    }
#endif
#ifndef WITHOUT_EXPIRY_OF_RESERVATIONS
    :: atomic { reserved && (dead[OWNER(key)] || faults < FAULTS) ->
        faults = faults + !dead[OWNER(key)];
        key = 0;
        reserved = false
    }
#endif
    :: atomic { nempty(queue) && faults < FAULTS -> /* The first waiter is overdue. */
        faults++;
        queue?token;
        token = 0
    }
    od
}

/* Unless somebody has died, nothing is left for expiry to clear up. */
active proctype inspector() {
end:
    atomic {
        finished == CLIENTS && empty(abandoned[0]) && empty(abandoned[1]) && empty(abandoned[2]) ->
        assert(dead[0] || dead[1] || dead[2] || (key == 0 && len(queue) == 0))
    }
}

/* Nobody has to give up, so this says that a waiter that goes on waiting is served. */
ltl nobody_is_stuck { <> (finished == CLIENTS) }
