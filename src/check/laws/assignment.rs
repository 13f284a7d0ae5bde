//! Whether the members of a gang can be dealt out to some nodes, by trying every way.

use super::room::Room;
use super::view::Role;

/// After so many members have been placed in vain, the law says nothing.
const MOST_STEPS: usize = 200_000;

struct Search {
    /// The role of each member, and its position among the roles.
    members: Vec<(usize, Role)>,
    rooms: Vec<Room>,
    /// The room of each member that has been placed.
    chosen: Vec<usize>,
    steps: usize,
}

/// A member with a part of a GPU counts as taking a whole one, so that a yes is beyond doubt.
pub(super) fn exists(roles: &[Role], rooms: Vec<Room>) -> bool {
    let members =
        roles.iter().copied().enumerate().flat_map(|it| std::iter::repeat_n(it, it.1.count));
    let members = Vec::from_iter(members);
    // Each member takes a frame of the stack.
    members.len() <= 256 && Search { members, rooms, chosen: Vec::new(), steps: 0 }.place_the_rest()
}

impl Search {
    fn place_the_rest(&mut self) -> bool {
        let Some(&(position, role)) = self.members.get(self.chosen.len()) else { return true };
        let alike = self.chosen.iter().zip(&self.members).filter(|(_, it)| it.0 == position);
        let alike = Vec::from_iter(alike.map(|(&room, _)| room));
        // The members of a role are equal, so they may as well go in the order of the rooms.
        (alike.last().copied().unwrap_or(0)..self.rooms.len()).any(|room| {
            self.steps += 1;
            let is_capped = alike.iter().filter(|&&it| it == room).count() >= role.per_node;
            if self.steps > MOST_STEPS || is_capped || self.rooms[room].places(role.size) == 0 {
                return false;
            }
            let before = self.rooms[room].clone();
            self.rooms[room].hold(role.size);
            self.chosen.push(room);
            let is_done = self.place_the_rest();
            self.chosen.pop();
            self.rooms[room] = before;
            is_done
        })
    }
}
