/*
 * One exclusive key with its queue. docs/internals/model.md says what is checked and what is left out.
 * Each WITHOUT_ macro removes one rule of the protocol.
 */

#define CLIENTS 3
#ifndef FAULTS
#define FAULTS 1 /* Timeouts, late grants, deaths and missed check-ins, in all. */
#endif

/* A client has two tokens, so that it can try again once. 0 is no token. */
#define OWNER(token) ((token - 1) / 2)
#define TOKENS (2 * CLIENTS + 1)

/* Which of its client's check-ins a claim or a grant message names. */
#define NONE 0
#define LATEST 1
#define EARLIER 2

/* The server. Each script is atomic. */
byte key;
bool reserved;
#ifdef WITHOUT_FINDING_A_GRANT_BY_CHECKING_IN
bool handed; /* A release has granted the key to a claim. */
#endif
chan queue = [TOKENS] of { byte };
byte claim[TOKENS]; /* The standing claim in this token's entry. */

/* The network: what is still on a connection that its client has abandoned, and messages. */
mtype = { CHECK_IN, RELEASE };
chan abandoned[CLIENTS] = [2] of { mtype, byte };
bool rung[CLIENTS];
byte grant[CLIENTS]; /* Reading it does not remove it, so it may be read late and repeatedly. */

/* The clients. */
bool trusted[TOKENS]; /* The ttl has not run out since this token's last request was sent. */
bool valid[CLIENTS];
bool dead[CLIENTS];
bool long_dead[CLIENTS]; /* It is dead, and its last check-in is older than a claim may be. */
byte finished;
byte faults;

#define EXCLUSION (valid[0] + valid[1] + valid[2] <= 1)

inline supersede(name) {
    name = (name == NONE -> NONE : EARLIER)
}

/* Gives the key to the waiter that has just left the queue, and says so. */
inline grant_claim() {
    assert(!long_dead[OWNER(key)]);
#ifdef WITHOUT_WRITING_THE_FULL_TTL
    reserved = true;
#endif
#ifdef WITHOUT_FINDING_A_GRANT_BY_CHECKING_IN
    handed = true;
#endif
    if
    :: grant[OWNER(key)] = claim[key]
    :: true /* The message is lost. */
    fi;
    claim[key] = NONE;
#ifdef WITHOUT_KEEPING_AN_UNHEARD_GRANT
    if
    :: key = 0 /* The publish counted nobody, though a replica or another node delivers it. */
    :: true
    fi
#endif
}

inline reserve() {
    claim[key] = NONE;
    reserved = true;
    if
    :: dead[OWNER(key)] -> key = 0; reserved = false /* The publish reached nobody. */
    :: !dead[OWNER(key)] -> rung[OWNER(key)] = true  /* It may be read at any later time. */
    :: true                                          /* It is lost, or proves nothing. */
    fi
}

/* Passes a free key to the first waiter, unless that is `caller`. */
inline serve(caller) {
    do
    :: key == 0 && len(queue) > 0 && !queue?[eval(caller)] ->
        queue?key;
        if
        :: claim[key] != NONE -> grant_claim()
        :: reserve() /* There is no claim, it has run out, or this is the first release's script. */
        fi
    :: else -> break
    od
}

inline dequeue(token) {
    claim[token] = NONE;
    if
    :: queue??[eval(token)] -> queue??eval(token)
    :: else
    fi
}

/* A waiter may check in at any time, which includes when a release has told it that it is next. */
inline check_in(token, name) {
    long_dead[OWNER(token)] = false;
    serve(token);
    if
    :: key == token || key == 0 -> key = token; reserved = false; dequeue(token)
    :: key != token && key != 0 && !queue??[eval(token)] -> queue!token
    :: else
    fi;
    if
    :: queue??[eval(token)] -> claim[token] = name /* It is first, or follows its own Client. */
    :: claim[token] = NONE /* It makes no claim, as a waiter of the first release never does. */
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
#ifdef WITHOUT_NAMING_THE_CHECK_IN
        :: grant[me] != NONE -> goto hold
#else
        :: grant[me] == LATEST -> goto hold
#endif
#ifdef WITHOUT_PROOF
        :: rung[me] -> goto hold /* The first release repeats a claim's digits, and anyone may. */
#endif
#ifndef WITHOUT_REGULAR_CHECK_INS
        :: true
#endif
        fi
    }

ask:
    atomic {
        trusted[token] = true;
        supersede(claim[token]);
        supersede(grant[me]);
        if
        :: check_in(token, LATEST);
#ifdef WITHOUT_FINDING_A_GRANT_BY_CHECKING_IN
            granted = (key == token && !handed);
#else
            granted = (key == token);
#endif
            goto reply
#ifdef WITHOUT_RELEASING_A_GRANT_ON_LEAVING
        :: key == token && !reserved -> goto done
#endif
        :: goto leave
        :: faults < FAULTS -> die()
        :: faults < FAULTS && token % 2 == 1 && empty(abandoned[me]) -> /* No answer in time. */
            faults++;
            if
            :: check_in(token, LATEST)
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
#ifdef WITHOUT_DROPPING_AN_UNANSWERED_CLAIM
        :: grant[me] == LATEST -> goto hold
#endif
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
#elif defined(WITHOUT_COUNTING_FROM_THE_CLAIM)
        valid[me] = trusted[token] || grant[me] == LATEST;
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
    atomic { finished++; rung[me] = false; grant[me] = NONE }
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
        :: request == CHECK_IN -> check_in(token, EARLIER)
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
        claim[token] = NONE;
        token = 0
    }
    :: atomic { /* The claims of the dead run out. `serve` allows for those of the living. */
        if
        :: dead[0] && !long_dead[0] && claim[1] + claim[2] > 0 -> token = 1
        :: dead[1] && !long_dead[1] && claim[3] + claim[4] > 0 -> token = 3
        :: dead[2] && !long_dead[2] && claim[5] + claim[6] > 0 -> token = 5
        fi;
        long_dead[OWNER(token)] = true;
#ifndef WITHOUT_EXPIRY_OF_CLAIMS
        claim[token] = NONE;
        claim[token + 1] = NONE;
#endif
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
